package config

import (
	"regexp"
	"strings"
)

// Cloud is a cloud provider whose registries accept a workload identity as a login.
type Cloud string

// The supported cloud providers.
const (
	AWS   Cloud = "aws"
	GCP   Cloud = "gcp"
	Azure Cloud = "azure"
)

// UnmarshalText accepts only a supported provider.
func (c *Cloud) UnmarshalText(written []byte) error { return parseChoice(c, written, AWS, GCP, Azure) }

// The host names of each provider's registries. No customer can serve one of these names, so a token that is sent
// there reaches only the provider.
var (
	// The one group of ecrHost is the region.
	ecrHost = regexp.MustCompile(`^\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.` +
		`(?:amazonaws\.(?:com|com\.cn|eu)|on\.aws|on\.amazonwebservices\.com\.cn)$`)
	googleHost = regexp.MustCompile(`^(?:(?:[a-z]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$`)
	acrHost    = regexp.MustCompile(`^[a-z0-9-]+\.azurecr\.(?:io|cn|us)$`)
)

// exampleRegistries are quoted in error messages.
var exampleRegistries = map[Cloud]string{
	AWS:   "123456789012.dkr.ecr.eu-west-1.amazonaws.com",
	GCP:   "europe-docker.pkg.dev",
	Azure: "acme.azurecr.io",
}

// CloudOf returns the provider that runs the registry at host, or "".
func CloudOf(host string) Cloud {
	host = strings.ToLower(host)
	switch {
	case ecrHost.MatchString(host):
		return AWS
	case googleHost.MatchString(host):
		return GCP
	case acrHost.MatchString(host):
		return Azure
	}
	return ""
}

// RegionOfECR returns the region in the host of an ECR registry, or "".
func RegionOfECR(host string) string {
	if found := ecrHost.FindStringSubmatch(strings.ToLower(host)); found != nil {
		return found[1]
	}
	return ""
}
