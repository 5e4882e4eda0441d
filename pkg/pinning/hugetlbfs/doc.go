// Package hugetlbfs corrects the hugetlbfs mounts of a container that the runtime is creating.
//
// A claim's CDI spec has the runtime mount a new, private hugetlbfs in each container. A CDI spec applies to every
// container that names a request, and knows nothing of pods, so two cases are left to the hook:
//
//   - If the container has a volume of hugepages at the same path, the hook unmounts the private hugetlbfs, which
//     uncovers the volume.
//   - If the claim asks for hugepagesSharing: Pod, the hook covers the private hugetlbfs with one that the pod's
//     containers share. The [Store] keeps that file system mounted on the host for as long as the pod lives.
//
// [Plan] decides on those changes and does no I/O. [Container.Apply] makes them, after the runtime has made the
// container's mounts and before it changes the container's root.
package hugetlbfs
