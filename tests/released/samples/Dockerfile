FROM nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04
RUN apt-get update && apt-get install -y python3-pip
COPY requirements.txt .
RUN pip install -r requirements.txt
