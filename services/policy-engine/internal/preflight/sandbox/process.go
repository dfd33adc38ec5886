package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// process is a worker as its parent sees it.
type process struct {
	command  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	stderr   head
	// holds has the ids of the charts that it has loaded.
	holds []string
}

// head keeps the start of what is written to it.
type head struct{ content []byte }

func (h *head) Write(data []byte) (int, error) {
	h.content = append(h.content, data[:min(len(data), max(4096-len(h.content), 0))]...)
	return len(data), nil
}

func start() (*process, error) {
	name, err := program()
	if err != nil {
		return nil, err
	}
	p := &process{command: exec.Command(name)} //nolint:noctx // it outlives requests, and stop ends it
	// It inherits nothing, so no credential is within a template's reach.
	p.command.Args[0] = "pawl-render"
	p.command.Env = []string{workerVariable + "=1", "GOMAXPROCS=1", "GOGC=400"}
	p.command.Stderr = &p.stderr
	in, inErr := p.command.StdinPipe()
	out, outErr := p.command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.requests = gob.NewEncoder(in)
	p.replies = gob.NewDecoder(bufio.NewReader(out))
	return p, p.command.Start()
}

func (p *process) stop() {
	_ = p.command.Process.Kill() // it may have ended already
	_ = p.command.Wait()         // likewise
}

// overrunError means that a render passed a limit, or crashed. It would again.
type overrunError struct {
	stage preflight.Stage
	// what completes a sentence about the chart.
	what string
}

func (e *overrunError) Error() string { return e.what }

var (
	outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory`)
	overflow    = regexp.MustCompile(`stack overflow|stack exceeds`)
	panicked    = regexp.MustCompile(`(?m)^panic: (.*)`)
)

// do runs one request. After an error the process has been stopped.
func (p *process) do(ctx context.Context, r request, patience time.Duration) (*pawlv1.Verdict, error) {
	for _, archive := range []*Archive{&r.Current, &r.Candidate} {
		if slices.Contains(p.holds, archive.ID) {
			archive.Content = nil
		}
	}
	p.holds = []string{r.Current.ID, r.Candidate.ID}
	kill := func() { _ = p.command.Process.Kill() }
	silence := time.AfterFunc(patience, kill)
	defer silence.Stop()
	defer context.AfterFunc(ctx, kill)()
	overrun := &overrunError{}
	for err := p.requests.Encode(r); err == nil && overrun.what == ""; {
		var answer reply
		err = p.replies.Decode(&answer)
		if answer.IsLast {
			verdict := &pawlv1.Verdict{}
			if proto.Unmarshal(answer.Verdict, verdict) == nil {
				return verdict, nil
			}
			break
		}
		overrun.what, overrun.stage = answer.Exceeded, cmp.Or(answer.Stage, overrun.stage)
		silence.Reset(patience)
	}
	p.stop()
	switch said := p.stderr.content; {
	case overrun.stage == 0 || ctx.Err() != nil:
		overrun.what = ""
	case overflow.Match(said):
		overrun.what = "recurses without end"
	case outOfMemory.Match(said):
		overrun.what = r.Limits.tooLarge()
	case panicked.Match(said):
		overrun.what = "crashes the renderer: " + string(panicked.FindSubmatch(said)[1])
	}
	if overrun.what != "" {
		return nil, overrun
	}
	// A busy machine, or the kernel's choice of victim, says nothing about the chart.
	return nil, fmt.Errorf("the process that renders was silent for %s, or was ended (%s)", patience, p.command.ProcessState)
}
