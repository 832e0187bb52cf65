# The published recipe for chimpanzees, with every value spelt out. Only `band` and `sample_rate` differ from the
# defaults of `--model cnn10`. Without `sample_rate`, 6,400 Hz holds the same band, and is cheaper.
#
#     panthoot train calls --config examples/chimpanzee-cnn10.yaml --out run
model: cnn10
sample_rate: 48000
band: 100:2000

epochs: 20
crops_per_epoch: 11200
batch_size: 32
learning_rate: 1e-4
weight_decay: 1e-3
dropout: 0.5
max_norm: 4

# Halve the rate after two epochs without a better validation F1, and keep the best epoch.
schedule: plateau
patience: 2
rate_factor: 0.5
min_learning_rate: 1e-6
keep: best

# SpecAugment
mask_probability: 0.7
frequency_masks: 2
frequency_mask_bands: 8
time_masks: 2
time_mask_frames: 10
