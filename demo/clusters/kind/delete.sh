#!/bin/sh
# Deletes the cluster of create.sh. The driver's changes end with the node.
set -eu
cd "$(dirname "$0")/../../.."
# shellcheck source=common.sh
. demo/clusters/kind/common.sh

use_pinned kind
delete_cluster
