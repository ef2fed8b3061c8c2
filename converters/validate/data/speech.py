"""Makes a seeded sound like speech, for a model that has no data: syllables of a voice, with breath and pauses."""

import numpy as np
from numpy.random import RandomState

from ...runtime.streams import Array

_RATE = 16000
_SYLLABLE = 3600
"""The length of a syllable, which makes four or five a second."""
_VOWELS = np.array([(730, 1090, 2440), (530, 1840, 2480), (270, 2290, 3010), (570, 840, 2410), (300, 870, 2240)])
"""The three resonances of the mouth in each vowel, in Hz."""
_BANDWIDTHS = (80, 110, 160)
_HARMONICS = 30
_BREATH = 0.004


def _gliding(targets: Array, length: int) -> Array:
    """Return a value for each sample, which moves from one syllable's target to the next."""
    return np.interp(np.arange(length) / _SYLLABLE - 0.5, np.arange(len(targets)), targets)


def utterance(random: RandomState, length: int) -> Array:
    """Return that many samples, from -1 to 1."""
    lead = _SYLLABLE // 4  # A short window would otherwise hear only the silence before the first syllable.
    total = length + lead
    count = total // _SYLLABLE + 2
    pitch = _gliding(random.uniform(100, 220) * random.uniform(0.8, 1.2, count), total)
    resonances = [_gliding(column, total) for column in _VOWELS[random.randint(len(_VOWELS), size=count)].T]
    phase, voice = 2 * np.pi * np.cumsum(pitch) / _RATE, np.zeros(total)
    for harmonic in range(1, _HARMONICS + 1):
        hertz, gain = harmonic * pitch, 1 / harmonic
        for resonance, width in zip(resonances, _BANDWIDTHS):
            gain = gain * resonance**2 / (resonance**2 - hertz**2 + 1j * width * hertz)
        voice += (gain * np.exp(1j * harmonic * phase)).imag
    loudness = _gliding(random.uniform(0.3, 1, count), total) * np.sin(np.pi * np.arange(total) / _SYLLABLE) ** 2
    sound = voice / np.abs(voice).max() * loudness * 0.6 + random.normal(0, _BREATH, total)
    return np.asarray(sound[lead:])
