package sandbox

import (
	"time"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// The parent writes requests to a worker's standard input, and reads replies from its standard output. Both use gob.

// noStage means that no render is known to be running.
const noStage preflight.Stage = 0

// request asks a worker for the verdict on one case.
type request struct {
	Limits Limits
	// A worker keeps the charts of its last request, so an archive has a Content only if the worker lacks that chart.
	Current, Candidate Archive
	// Case is an encoded pawlv1.PreflightCase.
	Case []byte
	// WhyNoCurrentChart, WhyNoProbes and SkipsNoteProbes are as in preflight.Input.
	WhyNoCurrentChart string
	WhyNoProbes       string
	SkipsNoteProbes   bool
	// UsedCPU is the CPU time of the earlier attempts at this case, which counts against Limits.TotalCPU.
	UsedCPU time.Duration
	// IsRetry is set for a new worker, after a worker has died on this case. The new worker announces each render,
	// so that a crash can be attributed to a stage.
	IsRetry bool
}

// reply announces a render, reports an overrun, or carries the verdict. An empty reply is a heartbeat.
type reply struct {
	// Stage is the stage of the render that is starting or has overrun.
	Stage preflight.Stage
	// OverrunReason is set if the render has passed a limit. The worker then exits.
	OverrunReason string
	// UsedCPU comes with OverrunReason. It is the CPU time of the case so far, in all attempts.
	UsedCPU time.Duration
	// Verdict is an encoded pawlv1.Verdict. It may be empty, so HasVerdict says whether the reply is the last.
	Verdict    []byte
	HasVerdict bool
}
