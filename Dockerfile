# Any base with Node 24, npm, a shell, and cat, grep, tee and chroot.
ARG BASE=docker.io/library/node:24.16.0-bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run --silent build -- --production

FROM ${BASE}
# The bundle needs no node_modules.
COPY --from=build /source/package.json /source/LICENSE /opt/gpuwarden/
COPY --from=build /source/dist /opt/gpuwarden/dist
RUN mkdir -p /usr/local/bin && ln -s /opt/gpuwarden/dist/gpuwarden.js /usr/local/bin/gpuwarden
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/gpuwarden"]
CMD ["--help"]
