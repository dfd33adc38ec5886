// Command pawl-git-committer runs Pawl's git-committer as a process of its own.
package main

import (
	gitcommitter "github.com/pawl-dev/pawl/services/git-committer"
	"github.com/pawl-dev/pawl/services/internal/server"
)

func main() { server.Main(server.GitCommitter, "127.0.0.1:7423", gitcommitter.Run, nil) }
