# docker build -t tamp .    docs/containers.md says how to run it, and what has been tried.
FROM debian:12-slim AS build
WORKDIR /build/tamp
COPY . .
RUN apt-get update \
    && apt-get build-dep -y --no-install-recommends -P nocheck . \
    && DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage -b --no-sign -Pnocheck

FROM debian:12-slim
COPY --from=build /build/tamp_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /tmp/tamp_*.deb \
    && rm -rf /tmp/tamp_*.deb /var/lib/apt/lists/*
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9470
ENTRYPOINT ["tampd"]
