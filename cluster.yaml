# A Ray cluster on AWS for ordersweep. docs/guides/cluster.md goes from here to results.
# It needs Ray 2.61 or later, for auth_mode. It passes Ray's schema, but no cloud launch has been tested. Set ImageId before use.
cluster_name: ordersweep
max_workers: 8
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # so that `ray down` leaves no disk to pay for

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it holds the driver and runs no trials
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image ami-of-ubuntu-24.04-in-your-region  # Ray's default is too old for NumPy's wheels
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 64}}
  spot-worker:
    min_workers: 0
    max_workers: 1  # 4 vCPUs, which fits a new account's quota. docs/guides/cluster.md says how to raise it
    resources: {}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}
  gpu-worker:
    min_workers: 0
    max_workers: 0  # raise it for sweeps that set resources.gpus
    resources: {}
    node_config:
      InstanceType: g6.xlarge
      ImageId: ami-of-ubuntu-24.04-with-nvidia-drivers  # such as AWS's Deep Learning Base image
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 128}}
      InstanceMarketOptions: {MarketType: spot}

# The project's wheel, and all other packages of your environment, your learner's too. Every node installs exactly these.
file_mounts:
  ~/dist: ./dist

setup_commands:
  - sudo apt-get -o DPkg::Lock::Timeout=300 update -qq
  - sudo apt-get -o DPkg::Lock::Timeout=300 install -y -qq python3-venv
  - python3 -m venv ~/venv
  - ~/venv/bin/pip install --quiet --requirement ~/dist/versions.txt ~/dist/ordersweep-*.whl boto3
  - ~/venv/bin/pip install --quiet --no-deps --force-reinstall ~/dist/ordersweep-*.whl  # a rebuilt wheel of one version
  - grep -q '~/venv/bin' ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

# The dashboard listens on the head's loopback, and `ray dashboard cluster.yaml` reaches it through SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --num-cpus=0 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
