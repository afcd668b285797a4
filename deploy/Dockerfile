# Luce with its CPU and CUDA back ends. From the root of a checkout:
#   docker build -f deploy/Dockerfile -t luce .
# docs/serving.md says how to run it.
ARG CUDA_VERSION=13.0.1

FROM node:24-bookworm-slim AS node

FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS build
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential ca-certificates cmake git
COPY --from=node /usr/local /usr/local
WORKDIR /src
COPY . .
RUN npm install --global "$(node --print "require('./package.json').packageManager")" && pnpm install --frozen-lockfile
# Building for one card is much quicker: --build-arg LUCE_CMAKE_OPTIONS=CMAKE_CUDA_ARCHITECTURES=86-real
ARG LUCE_CMAKE_OPTIONS=""
RUN node scripts/release.ts --prebuild cpu --prebuild cuda
RUN npm install --prefix /opt/luce --no-audit --no-fund /src/.release/tarballs/*.tgz

FROM nvidia/cuda:${CUDA_VERSION}-runtime-ubuntu24.04
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=build /opt/luce /opt/luce
RUN useradd --system --create-home --home-dir /data luce
USER luce
# Models, quantised copies and the tuning file all go under XDG_CACHE_HOME.
ENV PATH=/opt/luce/node_modules/.bin:$PATH \
    XDG_CACHE_HOME=/data \
    LUCE_ARG_HOST=0.0.0.0
VOLUME /data
EXPOSE 8080
# The server is unhealthy until its model has loaded, which may include a download.
HEALTHCHECK --start-period=30m CMD ["node", "--eval", "fetch(`http://127.0.0.1:${process.env.LUCE_ARG_PORT || 8080}/health`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["luce"]
CMD ["serve"]
