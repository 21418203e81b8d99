# Berth's server, for the Docker and Kubernetes drivers. From the repository's root:
#   docker build -f deploy/server.Dockerfile -t berth .

# Any image with Node 20.19 or newer, and npm.
ARG BASE=node:22-bookworm-slim
# Any image with a static /usr/local/bin/docker, which the Docker driver runs.
ARG DOCKER_BASE=docker:28-cli

FROM ${DOCKER_BASE} AS docker

FROM ${BASE} AS build
WORKDIR /opt/berth
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${BASE}
COPY --from=docker /usr/local/bin/docker /usr/local/bin/docker
WORKDIR /opt/berth
COPY --from=build /opt/berth/node_modules node_modules
COPY --from=build /opt/berth/dist dist
COPY package.json LICENSE ./
COPY bin bin
COPY templates templates
RUN ln -s /opt/berth/bin/berth.js /usr/local/bin/berth \
  && install -d -o 1000 -g 1000 -m 700 /var/lib/berth

ENV BERTH_HOST=0.0.0.0 BERTH_PORT=4180 BERTH_DATA_DIR=/var/lib/berth BERTH_CACHE_DIR=/var/lib/berth/cache
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /var/lib/berth
VOLUME /var/lib/berth
EXPOSE 4180
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.BERTH_PORT}/healthz`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["berth"]
CMD ["serve"]
