# A station, or with `--build-arg EXTRAS=[hub]` a hub. Build from the project's root:
#     docker build -f deploy/Dockerfile -t panthoot .
FROM python:3.13-slim
ARG EXTRAS=""

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libportaudio2 ffmpeg \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=target=/source pip install --no-cache-dir "/source${EXTRAS}" \
    && if [ -z "$EXTRAS" ]; then /source/scripts/slim-install python; fi
RUN useradd --uid 1000 --groups audio panthoot && install -d -m 700 -o panthoot /state

USER panthoot
ENV PANTHOOT_STATE_DIR=/state
VOLUME /state
ENTRYPOINT ["panthoot"]
CMD ["listen", "--config", "/config/station.yaml"]
