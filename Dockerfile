# Python 3.10 is the only one that Tobii's SDK is built for.
FROM python:3.10-slim-bookworm

# "eyelink" or "tobii" adds that vendor's SDK. Their licences forbid passing such an image on.
ARG EXTRAS=""
RUN --mount=type=bind,target=/src pip install --no-cache-dir "/src${EXTRAS:+[$EXTRAS]}"

RUN useradd --uid 1000 --create-home gazestream \
    && install -d -o gazestream /recordings /cache
USER 1000
WORKDIR /home/gazestream
ENV NUMBA_CACHE_DIR=/cache PYTHONUNBUFFERED=1

ENTRYPOINT ["gazestream"]
CMD ["--help"]
