FROM python:3.13-slim AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
# The dependencies have a layer of their own, so that a change to the code rebuilds quickly.
COPY pyproject.toml constraints.txt ./
RUN python -m venv /opt/recsys \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > needed.txt \
    && /opt/recsys/bin/pip install --constraint constraints.txt --requirement needed.txt
COPY . .
RUN /opt/recsys/bin/pip install --no-deps .

FROM python:3.13-slim
# LightGBM needs OpenMP, and TZ needs the time zones. Numba keeps compiled code in the user's home.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 tzdata \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home recsys \
    && install --directory --owner recsys --group recsys --mode 700 /data
COPY --from=build /opt/recsys /opt/recsys
ENV PATH=/opt/recsys/bin:$PATH PYTHONUNBUFFERED=1 RECSYS_DATA_DIR=/data
USER 10001:10001
WORKDIR /home/recsys
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m \
    CMD ["python", "-c", "import http.client; api = http.client.HTTPConnection('127.0.0.1', 8000); api.request('GET', '/readyz'); assert api.getresponse().status == 200"]
CMD ["recsys", "serve", "--host", "0.0.0.0", "--port", "8000"]
