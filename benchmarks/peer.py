"""What a careful user would assemble instead: Quix Streams, SciPy and river, writing the same points.

It is given every advantage: one process, models in memory with no recovery, filter coefficients worked out
once, and line protocol written directly, in batches. It prints its CPU and wall seconds after start-up.
"""

import argparse
import math
import tempfile
import time
from collections import defaultdict
from datetime import datetime

import msgspec
import numpy as np
import orjson
import urllib3
from quixstreams import Application
from quixstreams.sinks import BatchingSink
from river import linear_model, optim, preprocessing, stats
from scipy.ndimage import convolve1d
from scipy.signal import savgol_coeffs

parser = argparse.ArgumentParser()
for name in ("broker", "topic", "influx_url", "format"):
    parser.add_argument(name)
parser.add_argument("count", type=int)
parser.add_argument("--bins", type=int, help="average the spectrum into so many features first")
options = parser.parse_args()

DECODE = orjson.loads if options.format == "json" else msgspec.msgpack.decode
SMOOTHER = savgol_coeffs(9, 2)
SEASONS = ("winter", "spring", "summer", "autumn")
started = []


class Field:
    def __init__(self):
        self.scaler = preprocessing.StandardScaler()
        self.model = linear_model.LinearRegression(optim.SGD(1e-4))
        self.errors = stats.Quantile(0.9)


fields = defaultdict(Field)


def estimate(payload):
    if not started:
        started.extend((time.process_time(), time.monotonic()))
    record = DECODE(payload)
    spectrum = np.array(record["reflectance"], float)
    if (gaps := np.isnan(spectrum)).any():
        spectrum[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), spectrum[~gaps])
    spectrum = convolve1d(spectrum, SMOOTHER, mode="nearest")
    if options.bins:
        spectrum = (
            spectrum[: len(spectrum) // options.bins * options.bins].reshape(options.bins, -1).mean(axis=1)
        )
    field, features = fields[record["device"]], dict(enumerate(spectrum.tolist()))
    scaled = field.scaler.transform_one(features)
    value, reach = field.model.predict_one(scaled), field.errors.get() or 0.0
    if (label := record.get("moisture_pct")) is not None:
        field.errors.update(abs(label - value))
        field.scaler.learn_one(features)
        field.model.learn_one(field.scaler.transform_one(features), label)

    value, reach = (number if math.isfinite(number) else 0.0 for number in (value, reach))
    moment = datetime.fromisoformat(record["time"])
    tags = f"field={record['device']},device={record['device']},origin=live"
    end = f'flags="",season="{SEASONS[moment.month % 12 // 3]}" {int(moment.timestamp())}'
    measured = "" if label is None else f"moisture_pct={float(label)},"
    return (
        f"readings,{tags},kind=spectrum {measured}filled=false,excluded=false,{end}\n"
        f"estimates,{tags} moisture_pct={value},low_pct={value - reach},high_pct={value + reach},"
        f'rbfn_pct={value},unfamiliar=false,model="online",{end}'
    )


class Influx(BatchingSink):
    def write(self, batch):
        for chunk in batch.iter_chunks(5000):
            body = "\n".join(item.value for item in chunk).encode()
            response = urllib3.request(
                "POST", f"{options.influx_url}/write?db=peer&precision=s", body=body, timeout=120
            )
            if response.status != 204:
                raise RuntimeError(response.data)


urllib3.request("POST", f"{options.influx_url}/query?q=CREATE+DATABASE+peer")
with tempfile.TemporaryDirectory() as folder:
    app = Application(
        options.broker,
        consumer_group=f"peer-{time.time_ns()}",
        auto_offset_reset="earliest",
        auto_create_topics=False,
        state_dir=folder,
        loglevel="WARNING",
    )
    app.dataframe(app.topic(options.topic, value_deserializer="bytes")).apply(estimate).sink(Influx())
    app.run(count=options.count, collect=False)
print(time.process_time() - started[0], time.monotonic() - started[1])
