// Package runmode is what some of pawl's commands ask of the services that they start. It is
// passed in embedded.Start's context, as that package's names are a promise to other programs.
package runmode

import "context"

// Mode is plain in its zero value.
type Mode struct {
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
	// TakeOver lets a single command write to a branch that a running installation has claimed.
	TakeOver bool
}

type key struct{}

// With returns a context that carries asked.
func With(ctx context.Context, asked Mode) context.Context {
	return context.WithValue(ctx, key{}, asked)
}

// Of returns the errand that ctx carries, or a plain one.
func Of(ctx context.Context) Mode {
	asked, _ := ctx.Value(key{}).(Mode)
	return asked
}
