package validate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// containerRestartMinor is the first version in which, by default, any container may have its own restart policy.
const containerRestartMinor = 35

func checkContainers(at place, spec *corev1.PodSpec, volumes volumesByName) {
	at.child("containers").require(len(spec.Containers) > 0)
	names := seen{}
	hostPorts := seen{}
	for i := range spec.Containers {
		item := at.child("containers").index(i)
		container := &spec.Containers[i]
		names.unique(item.child("name"), container.Name)
		checkContainer(item, container, spec, volumes)
		checkHostPorts(item.child("ports"), container.Ports, hostPorts)
		checkHostNetwork(item.child("ports"), container.Ports, spec)
		if at.minor() < containerRestartMinor {
			item.child("restartPolicy").refuseIf(container.RestartPolicy != nil, "is only for init containers")
		}
	}
	for i := range spec.InitContainers {
		item := at.child("initContainers").index(i)
		container := &spec.InitContainers[i]
		names.unique(item.child("name"), container.Name)
		checkContainer(item, container, spec, volumes)
		checkHostPorts(item.child("ports"), container.Ports, seen{}) // Init containers run one at a time.
		checkInitContainer(item, container)
	}
}

func checkInitContainer(at place, container *corev1.Container) {
	policies := []string{"Always"}
	if at.minor() >= containerRestartMinor {
		policies = append(policies, "OnFailure", "Never")
	}
	isKnown := oneOf(at.child("restartPolicy"), container.RestartPolicy, policies...)
	if !isKnown || valueOf(container.RestartPolicy) == corev1.ContainerRestartPolicyAlways {
		return
	}
	const reason = "is allowed in an init container only with restartPolicy Always"
	at.child("lifecycle").refuseIf(container.Lifecycle != nil, reason)
	at.child("livenessProbe").refuseIf(container.LivenessProbe != nil, reason)
	at.child("readinessProbe").refuseIf(container.ReadinessProbe != nil, reason)
	at.child("startupProbe").refuseIf(container.StartupProbe != nil, reason)
}

func checkContainer(at place, container *corev1.Container, spec *corev1.PodSpec, volumes volumesByName) {
	dnsLabel.required(at.child("name"), container.Name)
	at.child("image").require(container.Image != "")
	oneOf(at.child("imagePullPolicy"), &container.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	oneOf(at.child("terminationMessagePolicy"), &container.TerminationMessagePolicy, "File", "FallbackToLogsOnError")
	checkContainerPorts(at.child("ports"), container.Ports)
	checkEnv(at.child("env"), container.Env)
	checkEnvFrom(at.child("envFrom"), container.EnvFrom)
	checkMounts(at, container, volumes)
	checkResources(at.child("resources"), container.Resources)
	checkContainerSecurity(at.child("securityContext"), container.SecurityContext)

	checkProbe(at.child("readinessProbe"), container.ReadinessProbe)
	hasGrace := valueOf(container.ReadinessProbe).TerminationGracePeriodSeconds != nil
	at.child("readinessProbe", "terminationGracePeriodSeconds").refuseIf(hasGrace, "is not for a readiness probe")
	checkRestartingProbe(at.child("livenessProbe"), container.LivenessProbe)
	checkRestartingProbe(at.child("startupProbe"), container.StartupProbe)
	lifecycle := valueOf(container.Lifecycle)
	checkLifecycleHandler(at.child("lifecycle", "postStart"), lifecycle.PostStart, spec)
	checkLifecycleHandler(at.child("lifecycle", "preStop"), lifecycle.PreStop, spec)
}

func checkContainerPorts(list place, ports []corev1.ContainerPort) {
	names := seen{}
	for i, port := range ports {
		at := list.index(i)
		portName.optional(at.child("name"), port.Name)
		names.unique(at.child("name"), port.Name)
		checkPortNumber(at.child("containerPort"), port.ContainerPort)
		between(at.child("hostPort"), &port.HostPort, 0, maxPort)
		checkProtocol(at.child("protocol"), &port.Protocol)
	}
}

func checkHostPorts(list place, ports []corev1.ContainerPort, taken seen) {
	for i, port := range ports {
		if port.HostPort != 0 {
			address := fmt.Sprintf("%s:%d/%s", port.HostIP, port.HostPort, port.Protocol)
			taken.unique(list.index(i).child("hostPort"), address)
		}
	}
}

func checkHostNetwork(list place, ports []corev1.ContainerPort, spec *corev1.PodSpec) {
	for i, port := range ports {
		if spec.HostNetwork && port.HostPort != 0 && port.HostPort != port.ContainerPort {
			ports := fmt.Sprintf("%d for %d", port.HostPort, port.ContainerPort)
			list.index(i).child("hostPort").refuseValue(ports, "must equal containerPort with hostNetwork")
		}
	}
}

// checkRestartingProbe checks a liveness probe or a startup probe.
func checkRestartingProbe(at place, probe *corev1.Probe) {
	checkProbe(at, probe)
	if probe != nil && probe.SuccessThreshold > 1 {
		at.child("successThreshold").refuseValue(probe.SuccessThreshold, "must be 1")
	}
}

func checkProbe(at place, probe *corev1.Probe) {
	if probe == nil {
		return
	}
	exactlyOne(at, &probe.ProbeHandler, "handler")
	checkActions(at, probe.Exec, probe.HTTPGet, probe.TCPSocket)
	if probe.GRPC != nil {
		checkPortNumber(at.child("grpc", "port"), probe.GRPC.Port)
	}
	atLeast(at.child("initialDelaySeconds"), &probe.InitialDelaySeconds, 0)
	atLeast(at.child("timeoutSeconds"), &probe.TimeoutSeconds, 0)
	atLeast(at.child("periodSeconds"), &probe.PeriodSeconds, 0)
	atLeast(at.child("successThreshold"), &probe.SuccessThreshold, 0)
	atLeast(at.child("failureThreshold"), &probe.FailureThreshold, 0)
	atLeast(at.child("terminationGracePeriodSeconds"), probe.TerminationGracePeriodSeconds, 1)
}

func checkLifecycleHandler(at place, handler *corev1.LifecycleHandler, spec *corev1.PodSpec) {
	if handler == nil {
		return
	}
	exactlyOne(at, handler, "handler")
	checkActions(at, handler.Exec, handler.HTTPGet, handler.TCPSocket)
	if handler.Sleep == nil {
		return
	}
	seconds := at.child("sleep", "seconds")
	atLeast(seconds, &handler.Sleep.Seconds, 0)
	if grace := *spec.TerminationGracePeriodSeconds; handler.Sleep.Seconds > grace {
		amounts := fmt.Sprintf("%d of %d", handler.Sleep.Seconds, grace)
		seconds.refuseValue(amounts, "must not be more than terminationGracePeriodSeconds")
	}
}

func checkActions(at place, exec *corev1.ExecAction, get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) {
	if exec != nil {
		at.child("exec", "command").require(len(exec.Command) > 0)
	}
	if socket != nil {
		checkPortOrName(at.child("tcpSocket", "port"), socket.Port)
	}
	if get == nil {
		return
	}
	checkPortOrName(at.child("httpGet", "port"), get.Port)
	oneOf(at.child("httpGet", "scheme"), &get.Scheme, "HTTP", "HTTPS")
	for i, header := range get.HTTPHeaders {
		headerName.required(at.child("httpGet", "httpHeaders").index(i).child("name"), header.Name)
	}
}

func checkMounts(at place, container *corev1.Container, volumes volumesByName) {
	paths := seen{}
	isPrivileged := valueOf(valueOf(container.SecurityContext).Privileged)
	for i, mount := range container.VolumeMounts {
		item := at.child("volumeMounts").index(i)
		volumes.checkReference(item.child("name"), mount.Name)
		item.child("mountPath").require(mount.MountPath != "")
		paths.unique(item.child("mountPath"), mount.MountPath)
		relativePath.optional(item.child("subPath"), mount.SubPath)
		relativePath.optional(item.child("subPathExpr"), mount.SubPathExpr)
		item.child("subPathExpr").refuseIf(mount.SubPath != "" && mount.SubPathExpr != "", "cannot be set with subPath")
		propagation := item.child("mountPropagation")
		oneOf(propagation, mount.MountPropagation, "None", "HostToContainer", "Bidirectional")
		isBidirectional := valueOf(mount.MountPropagation) == corev1.MountPropagationBidirectional
		propagation.refuseIf(isBidirectional && !isPrivileged, "can be Bidirectional only in a privileged container")
	}
	for i, device := range container.VolumeDevices {
		item := at.child("volumeDevices").index(i)
		volumes.checkReference(item.child("name"), device.Name)
		if source := volumes[device.Name]; source != nil {
			isClaim := source.PersistentVolumeClaim != nil || source.Ephemeral != nil
			item.child("name").refuseIf(!isClaim, "must name a volume that is a claim")
		}
		noBacksteps.required(item.child("devicePath"), device.DevicePath)
		paths.unique(item.child("devicePath"), device.DevicePath)
	}
}
