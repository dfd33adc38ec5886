package ui

import (
	"io"
	"sync"

	"github.com/pawl-dev/pawl/internal/text"
)

const eraseLine = "\r\x1b[K"

// Progress is a status line that is overwritten in place. It prints nothing unless the output is a terminal.
type Progress struct {
	out   io.Writer
	width int

	mutex   sync.Mutex
	showing bool
}

// NewProgress returns a progress line on out.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out, width: terminalWidth(out)} }

// Show replaces the status line.
func (p *Progress) Show(status string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.width > 2 {
		_, _ = io.WriteString(p.out, eraseLine+text.Cut(text.Line(status)+"…", p.width-1))
		p.showing = true
	}
}

// Clear erases the status line. Call it before printing a result.
func (p *Progress) Clear() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.showing {
		_, _ = io.WriteString(p.out, eraseLine)
		p.showing = false
	}
}
