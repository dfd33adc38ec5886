package fluxstatus

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// The reasons of helm-controller that other packages compare with.
const (
	InstallFailed     = "InstallFailed"
	InstallSucceeded  = "InstallSucceeded"
	TestFailed        = "TestFailed"
	UpgradeSucceeded  = "UpgradeSucceeded"
	RollbackSucceeded = "RollbackSucceeded"
)

// A cluster's texts are cut to these lengths.
const (
	maxVersionLength = 128
	maxReasonLength  = 64
)

var (
	successReasons = []string{InstallSucceeded, UpgradeSucceeded, "TestSucceeded"}
	failureReasons = []string{InstallFailed, "UpgradeFailed", TestFailed}
	// remediationReasons say what Flux did after a failure.
	remediationReasons = []string{RollbackSucceeded, "RollbackFailed", "UninstallSucceeded", "UninstallFailed"}
	// gaveUpReasons are the reasons of a Stalled condition that follows a failure.
	gaveUpReasons = []string{"RetriesExceeded", "MissingRollbackTarget"}
	// transientReasons come and go around healthy upgrades too, and leave the deployed release alone.
	transientReasons = []string{
		"DependencyNotReady", "SourceNotReady", "ArtifactFailed", "Progressing", "ProgressingWithRetry",
		"HealthCheckCanceled",
	}

	nonWordCharacter = regexp.MustCompile(`\W`)
)

// IsSuccess reports whether a reason means that Helm's install, upgrade or tests succeeded.
func IsSuccess(reason string) bool { return slices.Contains(successReasons, reason) }

// IsFailure reports whether a reason means that Helm's install, upgrade or tests failed.
func IsFailure(reason string) bool { return slices.Contains(failureReasons, reason) }

// ChartVersion returns a reported chart version without its build metadata, where Flux puts a digest or a generation.
func ChartVersion(reported string) string {
	version, _, _ := strings.Cut(reported, "+")
	return text.Cut(text.Line(version), maxVersionLength)
}

func sanitizeReason(reason string) string {
	return text.Cut(nonWordCharacter.ReplaceAllString(reason, ""), maxReasonLength)
}
