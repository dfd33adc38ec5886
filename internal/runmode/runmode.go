// Package runmode describes how the services are being run: as an installation, or for one command.
package runmode

import "time"

// Mode is how the services run. The zero value is an installation that keeps running and writes.
type Mode struct {
	// Once is true for a single command. No scan is scheduled, and a round waits for every source,
	// because there is no later round for a slow source to join.
	Once bool
	// DryRun makes decisions, and writes nothing.
	DryRun bool
	// At is the time that decisions assume. Zero means now.
	At time.Time
	// Checkout says how far a write to a directory goes.
	Checkout Checkout
	Command
}

// Command has the settings that only the pawl command gives. Other programs that embed Pawl cannot set them.
type Command struct {
	// NoRounds makes no decisions, for a command that only asks questions.
	NoRounds bool
	// ReadsDefaults lets a command with NoRounds fetch the charts whose default values name an image.
	ReadsDefaults bool
	// Unobserved ignores the clusters in the configuration file.
	Unobserved bool
	// Adopt gives floating pins in a directory an exact version, and makes no updates.
	Adopt bool
	// Fix lets the command edit a directory's files through CommitterService.EditCheckout.
	Fix bool
	// Comment lets the command write a comment through CommitterService.CommentOnCheck.
	Comment bool
	// ShowSecrets makes GetValues reveal the values that come from Secrets.
	ShowSecrets bool
	// TakeOver lets a single command write to a branch that a running installation has claimed.
	TakeOver bool
}

// Checkout says how far a write to a directory goes.
type Checkout int

// The values of Checkout.
const (
	CommitOnly Checkout = iota
	EditOnly
	CommitAndPush
	// CatchUpOnly writes nothing. The scanner uses it to read a checkout whose commits git-committer pushes.
	CatchUpOnly
)

// EditsOnly reports whether files are edited and not committed.
func (m Mode) EditsOnly() bool { return m.Checkout == EditOnly }

// Commits reports whether updates are committed.
func (m Mode) Commits() bool { return !m.DryRun && !m.EditsOnly() }

// PushesCheckout reports whether commits in a directory are pushed to its upstream branch.
func (m Mode) PushesCheckout() bool { return m.Checkout == CommitAndPush }
