"""Writes the .tflite files beside it: tiny networks with random weights, in the forms that users bring.

Run it in an environment of its own, with `pip install tensorflow`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)


def weights(*shape, gain=1):
    return (gain * rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)


def save(name, function, shape, *, halved=False):
    concrete = tf.function(function).get_concrete_function(tf.TensorSpec(shape))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module())
    if halved:
        converter.optimizations, converter.target_spec.supported_types = [tf.lite.Optimize.DEFAULT], [tf.float16]
    Path(__file__).with_name(f"{name}.tflite").write_bytes(converter.convert())


FIRST, DEPTHWISE, GATE, SPECIES = weights(4, 8, 2, 8), weights(3, 3, 8, 1), weights(1, 1, 8, 8), weights(8, 5, gain=4)
HIDDEN, CUSTOM = weights(8, 6, gain=4), weights(6, 2, gain=4)


def bird_embedding(samples):
    """Built as BirdNET 2.4 is: two real-valued mel spectrograms, swish, and squeeze-and-excitation."""
    samples -= tf.reduce_min(samples, 1, keepdims=True)
    samples = 2 * (samples / (tf.reduce_max(samples, 1, keepdims=True) + 1e-6) - 0.5)
    images = []
    for length, hop, low, high in ((2048, 278, 0, 3000), (1024, 280, 500, 15000)):
        real = tf.cast(tf.signal.stft(samples, length, hop, length), tf.float32)
        mel = tf.tensordot(real, tf.signal.linear_to_mel_weight_matrix(6, length // 2 + 1, 48000, low, high), 1)
        images.append(tf.expand_dims(tf.transpose(tf.reverse(tf.pow(tf.pow(mel, 2.0), 0.2), [2]), [0, 2, 1]), -1))
    image = tf.nn.relu(tf.nn.conv2d(tf.concat(images, -1), FIRST, 2, "SAME"))
    image = tf.nn.avg_pool(image, (1, 2), (1, 2), "VALID") + tf.nn.max_pool(image, (1, 2), (1, 2), "SAME")
    image = tf.pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]])
    image = tf.nn.silu(tf.nn.depthwise_conv2d(image, DEPTHWISE, [1, 2, 2, 1], "VALID"))
    gate = tf.sigmoid(tf.nn.conv2d(tf.reduce_mean(image, [1, 2], keepdims=True), GATE, 1, "SAME"))
    return tf.reduce_mean(image * gate, [1, 2])


def custom(samples):
    return tf.nn.relu(bird_embedding(samples) @ HIDDEN + 0.1) @ CUSTOM + [0.1, -0.2]


save("replaced", custom, [None, 144000], halved=True)
save("appended", lambda x: tf.concat([bird_embedding(x) @ SPECIES, custom(x)], 1), [None, 144000])


def yamnet(samples):
    """With its front end inside, for sound of any length."""
    spectra = tf.abs(tf.signal.stft(samples, 400, 160, 512))
    mel = tf.math.log(spectra @ tf.signal.linear_to_mel_weight_matrix(64, 257, 16000, 125, 7500) + 0.001)
    patches = tf.reshape(tf.signal.frame(mel, 96, 48, axis=0), [-1, 96, 64, 1])
    embedding = tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(patches, weights(3, 3, 1, 4), 2, "SAME")), [1, 2])
    return tf.sigmoid(embedding @ weights(4, 521)), embedding, mel


save("waveform", yamnet, [None])
save("unusual", lambda x: tf.cumsum(x, 1)[:, -2:], [1, 8000])
