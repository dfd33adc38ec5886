// Package errand is what some of pawl's commands ask of the services that they start. It is
// kept from embedded.Options, which is a promise to other programs.
package errand

// Errand is plain in its zero value.
type Errand struct {
	// NoRounds decides nothing, for a command that only asks questions.
	NoRounds bool
	// ReadsDefaults has such a command's inventory fetch charts where images depend on their defaults.
	ReadsDefaults bool
	// Unobserved passes over the clusters in the configuration file.
	Unobserved bool
	// Adopt edits floating pins in a directory instead of making updates.
	Adopt bool
	// ShowSecrets has GetValues reveal what comes from Secrets.
	ShowSecrets bool
}
