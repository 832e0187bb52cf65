# CNN10 for classes with few examples. The published recipe learns their clips by heart, forest and all. This one mixes
# them into other sound and hears the last 4 s, as `tiny` does, and takes a seventh of the time.
#
#     panthoot train calls --config examples/cnn10-few-calls.yaml --band 100:2500 --out run
model: cnn10
mix: 1
band_shift: 2
overview_s: 4
background_weight: 2

epochs: 3
schedule: one-cycle
learning_rate: 1e-3
dropout: 0.1
keep: last
