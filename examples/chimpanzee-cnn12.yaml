# CNN10 with a fifth block. It takes every setting in chimpanzee-cnn10.yaml, with the same defaults.
model: cnn12
sample_rate: 48000
band: 100:2000
