# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --build
x-on-gpu: &on-gpu
  build:
    args: { DEVICE: cuda }
  environment:
    POSTERN_DEVICE: cuda
  deploy:
    resources:
      reservations:
        devices:
          - { driver: nvidia, count: 1, capabilities: [gpu] }

services:
  postern-1: *on-gpu
  postern-2: *on-gpu
