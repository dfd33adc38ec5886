package source

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// DependencyArchive returns a request for the archive that an umbrella chart is deployed with.
func DependencyArchive(dependency *pawlv1.Dependency) *pawlv1.ArchiveRequest {
	const field = pawlv1.PinField_PIN_FIELD_CHART_VERSION
	request := withID(&pawlv1.ArchiveRequest{
		Source:  dependency.GetSource(),
		Chart:   dependency.GetChart(),
		Version: dependency.GetVersion(),
		Field:   field,
	})
	if !IsExact(field, dependency.GetVersion()) {
		return request
	}
	return PinnedArchive(request, dependency.GetVersion(), "")
}

// LockedVersion returns the version at which a lock file holds a dependency whose declared version is a range. It
// returns "" for any other release.
func LockedVersion(release *pawlv1.Release) string {
	umbrella := release.GetUmbrella()
	for _, dependency := range umbrella.GetDependencies() {
		if dependency.GetKey() != umbrella.GetKey() || IsExact(release.GetField(), release.GetVersion()) {
			continue
		}
		if IsExact(release.GetField(), dependency.GetVersion()) {
			return dependency.GetVersion()
		}
	}
	return ""
}
