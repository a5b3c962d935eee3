FROM node:24-bookworm-slim AS package
WORKDIR /src
COPY . .
RUN npm ci && npm pack

FROM node:24-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      bubblewrap chromium-headless-shell ffmpeg \
      ca-certificates fonts-liberation fonts-noto-color-emoji procps tini \
 && rm -rf /var/lib/apt/lists/*
RUN --mount=from=package,source=/src,target=/src \
    npm install --global /src/onetake-*.tgz && npm cache clean --force
RUN install -d -o node -g node /data

USER node
ENV ONETAKE_HOST=0.0.0.0 ONETAKE_DATA_DIR=/data
EXPOSE 7070 7071
ENTRYPOINT ["tini", "--", "onetake"]
CMD ["--help"]
