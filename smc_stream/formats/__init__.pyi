from .files import read_files as read_files
from .messages import Decoded as Decoded
from .messages import Message as Message
from .messages import decode as decode
from .problems import MAX_MESSAGE_BYTES as MAX_MESSAGE_BYTES
from .routing import route as route
from .spectra import SpectraTable as SpectraTable
from .spectra import read_spectra as read_spectra
