ARG CUDA
FROM nvidia/cuda:${CUDA}-cudnn-devel-ubuntu24.04 AS serving
RUN apt-get update && apt-get install -y python3-pip
COPY requirements.txt .
RUN pip install -r requirements.txt

FROM scratch
