# A sandbox with the tools of Google's hosted one, for any driver. From the repository's root:
#   docker build -f deploy/sandbox.Dockerfile -t berth-sandbox .

# Ubuntu 24.04 has Python 3.12.
ARG BASE=ubuntu:24.04
# Any image with Node and npm under /usr/local, for a C library no newer than BASE's.
ARG NODE_BASE=node:22-bookworm-slim

FROM ${NODE_BASE} AS node

FROM ${BASE}
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    bc ca-certificates curl fd-find gawk git htop iproute2 jq libatomic1 lsof procps python-is-python3 python3 \
    python3-pip python3-venv ripgrep rsync tree unzip wget \
  && ln -s /usr/bin/fdfind /usr/local/bin/fd \
  && apt-get clean \
  && rm -rf /var/lib/apt/lists/*

# Agents run a plain `pip install`, and the system that it could break is their own.
RUN printf '[global]\nbreak-system-packages = true\nroot-user-action = ignore\n' >/etc/pip.conf \
  && git config --system user.name 'Berth agent' \
  && git config --system user.email agent@berth.invalid \
  && pip install --no-cache-dir ast-grep-cli beautifulsoup4 google-genai numpy pandas pyyaml requests

# A browser that is installed later starts as root, and trusts the proxy.
RUN mkdir -p /etc/chromium.d \
  && echo 'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox --disable-dev-shm-usage"' >/etc/chromium.d/berth \
  && for folder in /etc/chromium /etc/opt/chrome /etc/opt/chrome_for_testing; do \
    mkdir -p $folder/policies/managed && ln -s /run/berth-ca/chromium.json $folder/policies/managed/berth.json; \
  done

COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -sf ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
  && ln -sf ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
  && npm install --global create-next-app create-vite typescript \
  && rm -rf /root/.npm /tmp/node-compile-cache \
  && mkdir -p /workspace

ENV LANG=C.UTF-8
CMD ["bash"]
