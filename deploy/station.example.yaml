# A station's settings. docs/settings.md explains each. Paths count from this file.
models: [starter]
broker: mqtt://localhost:1883

# station: ridge-3                   # by default, the host's name
# input: USB Audio                   # a part of a name from `panthoot devices`
# channel: 1                         # by default, both sides of a stereo card are heard

# broker: mqtts://broker.example.org
# username: ridge-3
# password: from-provision
# ca_file: ca.crt

# clip_quota_mb: 1000
# keep_speech: true
# random_clips_per_day: 24

# To save power and data. The place is used here only, and is never sent.
# timezone: Asia/Kuching
# latitude: 4.96
# longitude: 117.80
# schedule: [sunrise-1h to sunrise+5h, 16:00 to 19:00]
# connect_every_min: 60
# urgent_labels: [chainsaw]
