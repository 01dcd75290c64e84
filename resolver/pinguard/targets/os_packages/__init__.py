"""What apt, dnf and apk add to a target."""
