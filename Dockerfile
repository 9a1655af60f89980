FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM python:3.12-slim-bookworm AS runtime
RUN pip install --no-cache-dir --no-deps --target /wheel onnxruntime==1.32.0

FROM debian:bookworm-slim
# git is for `check --diff`, and the certificates are for `review`.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home tocopo
COPY --from=runtime /wheel/onnxruntime/capi/libonnxruntime.so.1.32.0 /usr/local/lib/libonnxruntime.so
COPY --from=build /source/target/release/tocopo /usr/local/bin/tocopo
ENV TOCOPO_ONNXRUNTIME=/usr/local/lib/libonnxruntime.so TOCOPO_HOST=0.0.0.0
USER 10001
WORKDIR /home/tocopo
EXPOSE 8080
ENTRYPOINT ["tocopo"]
CMD ["serve"]
