#!/usr/bin/env bash
# What `run` needs to know of this machine's cards, and the set-up that lets Tenon reach them.

# Where containers and clusters mount NVIDIA's driver.
read -ra driver_roots <<< "${DRIVER_ROOTS:-/usr/local/nvidia /run/nvidia/driver /home/kubernetes/bin/nvidia /opt/nvidia}"

# Tenon is not asked, since a fault of its own could hide a card.
has_nvidia_card() {
  [ -e /dev/nvidiactl ] || timeout 10 nvidia-smi -L 2> /dev/null | grep -q '^GPU '
}

# Prints the back ends that must run here. The variables are those of the simulated drivers.
expected_backends() {
  if has_nvidia_card; then
    echo cuda wgpu
    return
  fi
  [ -z "${TENON_REQUIRE_GPU:-}" ] || echo cuda
  if [ -n "${TENON_REQUIRE_WGPU:-}" ] || compgen -G '/dev/dri/renderD*' > /dev/null; then echo wgpu; fi
}

has_library() {
  PATH=$PATH:/sbin:/usr/sbin ldconfig -p | grep -F "$1 " > /dev/null
}

add_library_folder() {
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$1
}

# Prints the first file of such a name under these folders.
find_file() {
  timeout 10 find "${@:2}" -maxdepth 6 -name "$1" -print -quit 2> /dev/null
}

# A server often has NVIDIA's driver and nothing else of Vulkan. The argument is a scratch folder.
set_up_vulkan() {
  local scratch=$1 library driver manifest vendor
  mkdir "$scratch/lib"
  add_library_folder "$scratch/lib"
  for library in vulkan/*; do
    has_library "${library##*/}" || ln -s "$PWD/$library" "$scratch/lib"
  done

  driver=$(find_file libEGL_nvidia.so.0 "${driver_roots[@]}")
  [ -z "$driver" ] || has_library libEGL_nvidia.so.0 || add_library_folder "${driver%/*}"

  vendor=$(find_file '*nvidia.json' "${driver_roots[@]/%//share/glvnd}")
  [ -z "$vendor" ] || export __EGL_VENDOR_LIBRARY_FILENAMES=${__EGL_VENDOR_LIBRARY_FILENAMES:-$vendor}

  [ -z "${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-}" ] || return 0
  manifest=$(find_file 'nvidia_icd*.json' {/etc,/usr/share}/vulkan "${driver_roots[@]}")
  [ -n "$manifest" ] || return 0
  echo "NVIDIA's Vulkan driver is described in $manifest."
  if ! has_library libX11.so.6 || ! has_library libXext.so.6; then
    # The driver has a second library for Vulkan, which needs no X11.
    sed s/libGLX_nvidia/libEGL_nvidia/ "$manifest" > "$scratch/nvidia_icd.json"
    manifest=$scratch/nvidia_icd.json
  fi
  # Older loaders know only the second name.
  export VK_DRIVER_FILES=$manifest VK_ICD_FILENAMES=$manifest
}

# Prints the folder of pip's cuBLAS, given Python's path, so that Tenon is timed with the one that
# PyTorch uses and not with a toolkit's.
pip_cublas_folder() {
  local folders folder cublas
  IFS=: read -ra folders <<< "$1"
  for folder in "${folders[@]}"; do
    for cublas in "$folder"/nvidia/{cu13,cublas}/lib/libcublas.so.*; do
      [ -e "$cublas" ] && echo "${cublas%/*}" && return
    done
  done
}
