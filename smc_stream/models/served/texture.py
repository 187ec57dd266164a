"""Tells one instrument from another by how its noise is spread along the spectrum."""

import msgspec
import numpy as np

from smc_stream.models.served.steps import Nearest
from smc_stream.records import Floats

MAX_WIDENING = 2.5


def noise_profile(rows: Floats) -> Floats:
    """The logarithm of the roughness of each of up to 16 stretches; NaN for a stretch with a gap."""
    stretches = min(16, (rows.shape[1] - 2) // 15)
    if not stretches:  # with so few bands, roughness is signal
        return np.zeros((len(rows), 1))
    length = (rows.shape[1] - 2) // stretches
    roughness = np.abs(np.diff(rows, 2))[:, : stretches * length].reshape(len(rows), stretches, length)
    profile: Floats = np.log(roughness.mean(axis=2) + 1e-4)
    return profile


class Texture(msgspec.Struct, frozen=True, eq=False):
    """Another laboratory's spectra can lie among the training set and still be far off in moisture.

    Held-out errors say nothing of them, so their intervals are widened.
    """

    known: Nearest  # the training rows' profiles
    usual: float  # the distance that 95% of held-out rows are within

    def widening(self, profile: Floats) -> Floats:
        if (gappy := np.isnan(profile).any(axis=1)).any():
            profile = profile.copy()
            for row in np.flatnonzero(gappy):  # a gap takes after the closest training row
                closest = np.nansum(np.square(self.known.centres - profile[row]), axis=1).argmin()
                np.copyto(profile[row], self.known.centres[closest], where=np.isnan(profile[row]))
        return np.clip(np.square(self.known(profile)[:, 0] / self.usual), 1, MAX_WIDENING)
