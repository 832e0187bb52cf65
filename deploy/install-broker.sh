#!/bin/sh
# Install Mosquitto with a fleet's files on Debian or Ubuntu. Run it again after each `panthoot provision`.
#
#     sudo deploy/install-broker.sh fleet/broker
set -eu

folder=${1:?give the broker folder that panthoot provision wrote}
"$(dirname "$0")/../scripts/apt-install" mosquitto

install -d -m 700 -o mosquitto -g mosquitto /etc/mosquitto/panthoot
for name in acl passwords server.crt server.key; do
    install -m 600 -o mosquitto -g mosquitto "$folder/$name" /etc/mosquitto/panthoot
done
install -m 644 "$folder/panthoot.conf" /etc/mosquitto/conf.d
systemctl enable mosquitto
# A restart also throws off a revoked station that is connected.
systemctl restart mosquitto
