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

// maxStderr is how much of a worker's standard error is kept. The cause of a crash is at the start.
const maxStderr = 4096

// These patterns match what the Go runtime prints when a worker crashes.
var (
	outOfMemoryPattern   = regexp.MustCompile(`out of memory|cannot allocate memory`)
	stackOverflowPattern = regexp.MustCompile(`stack overflow|stack exceeds`)
	panicPattern         = regexp.MustCompile(`(?m)^panic: (.*)`)
)

// overrunError means that a render has passed a limit or crashed, and would do so again.
type overrunError struct {
	stage preflight.Stage
	// reason completes a sentence that starts with "the chart".
	reason string
	// usedCPU is the CPU time of the case so far. It is 0 if the worker has crashed.
	usedCPU time.Duration
}

func (e *overrunError) Error() string {
	return e.reason
}

// process is a worker as its parent sees it.
type process struct {
	command  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	stderr   prefixBuffer
	// loadedCharts has the ids of the charts that the worker holds.
	loadedCharts []string
}

// prefixBuffer keeps the first maxStderr bytes that are written to it.
type prefixBuffer struct{ content []byte }

func (b *prefixBuffer) Write(data []byte) (int, error) {
	room := maxStderr - len(b.content)
	b.content = append(b.content, data[:min(len(data), room)]...)
	return len(data), nil
}

func startProcess(hasLowPriority bool) (*process, error) {
	executable, err := executablePath()
	if err != nil {
		return nil, err
	}
	p := &process{command: exec.Command(executable)} //nolint:noctx // It outlives requests, and stop ends it.
	p.command.Args[0] = "pawl-render"
	// The worker inherits no environment, so no credential is within a template's reach.
	p.command.Env = []string{workerVariable + "=1", "GOMAXPROCS=1", "GOGC=400"}
	p.command.Stderr = &p.stderr
	stdin, stdinErr := p.command.StdinPipe()
	stdout, stdoutErr := p.command.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return nil, err
	}
	p.requests = gob.NewEncoder(stdin)
	p.replies = gob.NewDecoder(bufio.NewReader(stdout))
	if hasLowPriority {
		return p, startWithLowPriority(p.command)
	}
	return p, p.command.Start()
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // The process may have ended already.
}

func (p *process) stop() {
	p.kill()
	_ = p.command.Wait() // It reports that the process was killed or has crashed.
}

// run has the worker answer one request. If run returns an error, it has stopped the process.
func (p *process) run(ctx context.Context, req request) (*pawlv1.Verdict, error) {
	for _, archive := range []*Archive{&req.Current, &req.Candidate} {
		if slices.Contains(p.loadedCharts, archive.ID) {
			archive.Content = nil
			archive.Assembly = nil
		}
	}
	p.loadedCharts = []string{req.Current.ID, req.Candidate.ID}

	stopKillOnCancel := context.AfterFunc(ctx, p.kill)
	defer stopKillOnCancel()
	verdict, overrun := p.exchange(req)
	if verdict != nil {
		return verdict, nil
	}

	p.stop()
	overrun.reason = cmp.Or(describeCrash(p.stderr.content, req.Limits), overrun.reason)
	if overrun.reason != "" && overrun.stage != noStage && ctx.Err() == nil {
		return nil, &overrun
	}
	// The machine may be busy, or the kernel may have killed the worker to free memory. Neither is the chart's fault.
	return nil, fmt.Errorf("the render process was silent for %s, or was ended (%s)",
		req.Limits.silenceTimeout(), p.command.ProcessState)
}

// exchange sends a request and reads replies up to the verdict. It kills a worker that stays silent. If no verdict
// comes, it returns the last stage that the worker has named, and the reason if the worker has reported an overrun.
func (p *process) exchange(req request) (*pawlv1.Verdict, overrunError) {
	silence := time.AfterFunc(req.Limits.silenceTimeout(), p.kill)
	defer silence.Stop()
	var overrun overrunError
	if err := p.requests.Encode(req); err != nil {
		return nil, overrun
	}
	for {
		var answer reply
		if err := p.replies.Decode(&answer); err != nil {
			return nil, overrun
		}
		if answer.HasVerdict {
			verdict := &pawlv1.Verdict{}
			if err := proto.Unmarshal(answer.Verdict, verdict); err != nil {
				return nil, overrun
			}
			return verdict, overrunError{}
		}
		if answer.Stage != noStage {
			overrun.stage = answer.Stage
		}
		if answer.OverrunReason != "" {
			overrun.reason = answer.OverrunReason
			overrun.usedCPU = answer.UsedCPU
			return nil, overrun
		}
		silence.Reset(req.Limits.silenceTimeout())
	}
}

// describeCrash returns the reason for an overrun that a dead worker's standard error shows, or "".
func describeCrash(stderr []byte, limits Limits) string {
	switch {
	case stackOverflowPattern.Match(stderr):
		return "recurses without end"
	case outOfMemoryPattern.Match(stderr):
		return limits.memoryExceeded()
	case panicPattern.Match(stderr):
		return "crashes the renderer: " + string(panicPattern.FindSubmatch(stderr)[1])
	default:
		return ""
	}
}
