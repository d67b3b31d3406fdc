ARG BUILD_IMAGE=node:24-trixie-slim
# distroless has no tags for versions of Node, so it brings only the C libraries, and Node comes from this image.
ARG NODE_IMAGE=${BUILD_IMAGE}
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13:nonroot

FROM ${NODE_IMAGE} AS runtime-node

# The bundle is plain JavaScript, so one native build serves every architecture.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json LICENSE ./
COPY scripts/build.js scripts/image-root.js scripts/runtime.js scripts/
COPY src src
# Where the image is to have Node.
ARG RUNTIME_NODE=/nodejs/bin/node
RUN node scripts/build.js && node scripts/image-root.js /out "$RUNTIME_NODE"

FROM ${RUNTIME_IMAGE}
ARG RUNTIME_NODE=/nodejs/bin/node
COPY --from=runtime-node /usr/local/bin/node ${RUNTIME_NODE}
# The executables' #! line needs it, to give Node its flags.
COPY --from=runtime-node /usr/bin/env /usr/bin/env
COPY --from=runtime-node /usr/share/doc/coreutils/copyright /usr/share/doc/coreutils/copyright
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/pod_nanny"]
