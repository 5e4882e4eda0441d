# shellcheck shell=sh
# The Debian of a kind node as root.tar, and in "iptables" what kube-proxy's image needs.
bootstrap essential systemd,systemd-sysv,iproute2,iptables,jq,kmod,mount,procps

copy_linked files/iptables root/usr/sbin/xtables-nft-multi root/usr/lib/x86_64-linux-gnu/xtables/*.so

# kind gives a node 30 seconds to reach multi-user.target, so only these units are left.
rm -r root/etc/systemd/system/*.wants root/usr/lib/systemd/system-generators
find root/usr/lib/systemd/system/*.target.wants -type l ! -name 'systemd-journald*' ! -name systemd-sysctl.service -delete
mkdir -p root/etc/systemd/system/multi-user.target.wants root/etc/kubernetes/manifests
for service in containerd kubelet; do
	ln -s /etc/systemd/system/$service.service root/etc/systemd/system/multi-user.target.wants/
done

rm -r root/usr/share/doc root/usr/share/man root/usr/share/locale root/usr/lib/x86_64-linux-gnu/gconv
tar --create --directory root --exclude './dev/*' --file files/root.tar .
