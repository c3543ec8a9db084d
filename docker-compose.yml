# docker compose up            the service on a simulated reader, at http://127.0.0.1:8765
# docker compose up eyelink    a real tracker (or tobii, or tobii-tet), at http://127.0.0.1:8766
# See docs/reference/docker.md.
name: gazestream

x-base: &base
  build: .
  platform: linux/amd64 # pylsl carries liblsl for no other Linux
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A tracker's broadcasts do not cross Docker's bridge, so a rig is on the host's network. Its service
# binds loopback, and shares neither network, port nor volume with the simulator.
x-rig: &rig
  <<: *base
  network_mode: host

x-rig-service: &rig-service
  <<: *rig
  volumes: ["recordings:/recordings", "cache:/cache"]

services:
  service:
    <<: *base
    # Inside its container the service binds every interface, so it asks for a token. It prints one.
    command: serve --host 0.0.0.0 --port 8765 --record /recordings
    environment: [GAZESTREAM_TOKEN]
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["simulated-recordings:/recordings", "cache:/cache"]

  simulator:
    <<: *base
    command: simulate reading --rate 250
    network_mode: service:service # LSL stays on the loopback that the two share
    volumes: ["cache:/cache"]

  eyelink:
    <<: *rig
    profiles: [eyelink]
    build: { context: ., args: { EXTRAS: eyelink } }
    command: driver eyelink --address ${EYELINK_ADDRESS:-100.1.1.1}
    depends_on: [eyelink-service]

  eyelink-service:
    <<: *rig-service
    profiles: [eyelink]
    command: serve --host 127.0.0.1 --port 8766 --record /recordings --stream EyeLink

  tobii:
    <<: *rig
    profiles: [tobii]
    build: { context: ., args: { EXTRAS: tobii } }
    command: driver tobii ${SCREEN_PX:+--screen-px=$SCREEN_PX} ${TOBII_ADDRESS:+--address=$TOBII_ADDRESS}
    depends_on: [tobii-service]

  tobii-service:
    <<: *rig-service
    profiles: [tobii]
    command: serve --host 127.0.0.1 --port 8766 --record /recordings --stream Tobii

  tobii-tet:
    <<: *rig
    profiles: [tobii-tet]
    command: driver tobii-tet --library /tet/libtet.so --host ${TET_HOST:-127.0.0.1} ${SCREEN_PX:+--screen-px=$SCREEN_PX}
    volumes: ["${TET_DIR:-./tet}:/tet:ro"]
    depends_on: [tobii-tet-service]

  tobii-tet-service:
    <<: *rig-service
    profiles: [tobii-tet]
    command: serve --host 127.0.0.1 --port 8766 --record /recordings --stream Tobii-1750

volumes:
  recordings:
  simulated-recordings:
  cache:
