# PyTorch's wheel brings CUDA's libraries, so the host needs only NVIDIA's driver.
FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt \
    "/src[export,segmentation,slurm,transformers]" && rm -r /src

# Clusters run images under the user's own id, which has no home folder in here.
ENV HF_HOME=/project/.cache/huggingface TORCH_HOME=/project/.cache/torch SURGSAFE_CACHE=/project/.cache/surgsafe \
    MPLCONFIGDIR=/tmp/matplotlib USER=surgsafe
WORKDIR /project
ENTRYPOINT ["surgsafe"]
