// Package gctuning sets the garbage collector up for a single command, unless the user has tuned it. The heap may then
// grow by 50% plus 40 MiB between collections, instead of by 100%. That saves a small fleet a dozen collections, and a
// large fleet a fifth of its memory.
//
// Importing the package is enough. It imports little, so Go initialises it before most other packages, whose
// initialisers would otherwise cause several collections.
package gctuning

import (
	"os"
	"runtime/debug"
)

// ballast provides the 40 MiB. It is never touched, so it uses no RAM.
var ballast []byte

func init() { //nolint:gochecknoinits // The main function runs too late.
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(50)
	ballast = make([]byte, 80<<20)
}

// Undo restores Go's defaults, for a command that keeps running.
func Undo() {
	if ballast != nil {
		ballast = nil
		debug.SetGCPercent(100)
	}
}
