# With FLEET set to the folder that `panthoot provision` wrote, owned by user 1000:
#     FLEET=$PWD/fleet docker compose -f deploy/compose.yaml --profile base up -d
#     FLEET=$PWD/fleet STATION=ridge-3 docker compose -f deploy/compose.yaml --profile station up -d
x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

services:
  broker:
    <<: *confined
    profiles: [base]
    image: eclipse-mosquitto:2
    user: "1000:1000"
    working_dir: /data
    entrypoint: [mosquitto, -c, /etc/mosquitto/panthoot/panthoot.conf]
    ports: ["8883:8883"]
    volumes:
      - ${FLEET:?}/broker:/etc/mosquitto/panthoot:ro
      - ${FLEET:?}/broker-data:/data

  hub:
    <<: *confined
    profiles: [base]
    build: {context: .., dockerfile: deploy/Dockerfile, args: {EXTRAS: "[hub]"}}
    # On the host's network it reaches the broker as localhost, and its page stays on the host's loopback.
    network_mode: host
    command: [hub, --config, /config/hub.yaml, --broker, "mqtts://localhost:8883"]
    tmpfs: [/tmp]
    volumes:
      - ${FLEET:?}/hub:/config:ro
      - hub-state:/state

  station:
    <<: *confined
    profiles: [station]
    build: {context: .., dockerfile: deploy/Dockerfile}
    init: true
    environment: {PANTHOOT_WAIT_FOR_INPUT: "true"}
    # The folder and the rule, unlike `devices`, also let in a microphone that is plugged in later.
    device_cgroup_rules: ["c 116:* rw"]
    volumes:
      - /dev/snd:/dev/snd
      - ${FLEET:?}/stations/${STATION:-unset}:/config:ro
      - station-state:/state

volumes:
  hub-state:
  station-state:
