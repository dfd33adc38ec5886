package config

import (
	"regexp"
	"strings"
)

// Cloud is one whose registries take a workload's identity.
type Cloud string

// The clouds.
const (
	AWS   Cloud = "aws"
	GCP   Cloud = "gcp"
	Azure Cloud = "azure"
)

// UnmarshalText reads a cloud's name.
func (c *Cloud) UnmarshalText(written []byte) error { return choose(c, written, AWS, GCP, Azure) }

// No customer can serve one of these names, so a token that is sent there reaches only the cloud.
var (
	ecrHost    = regexp.MustCompile(`^\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(?:amazonaws\.(?:com|com\.cn|eu)|on\.aws|on\.amazonwebservices\.com\.cn)$`)
	googleHost = regexp.MustCompile(`^(?:(?:[a-z]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$`)
	acrHost    = regexp.MustCompile(`^[a-z0-9-]+\.azurecr\.(?:io|cn|us)$`)
)

var exampleRegistries = map[Cloud]string{AWS: "123456789012.dkr.ecr.eu-west-1.amazonaws.com", GCP: "europe-docker.pkg.dev", Azure: "acme.azurecr.io"}

// CloudOf returns the cloud that runs the registry at host, or "".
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
