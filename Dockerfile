FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH
RUN flags="-s -w -X $(go list -m)/internal/base/version.release=$VERSION" && \
    go build -trimpath -ldflags "$flags" -o /out/bin/morrow-node ./cmd/morrow-node && \
    go build -trimpath -ldflags "$flags" -o /out/bin/morrow ./cmd/morrow && \
    mkdir /out/empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/ /usr/bin/
COPY --from=build --chown=65532:65532 /out/empty /data
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
# The node refuses this address until it is given TLS and tokens, or --insecure.
ENV PATH=/usr/bin MORROW_LISTEN=0.0.0.0:7420 MORROW_DATA_DIR=/data/node MORROW_STATE_DIR=/data/cli
VOLUME /data
EXPOSE 7420 7421 7422
ENTRYPOINT ["morrow-node"]
