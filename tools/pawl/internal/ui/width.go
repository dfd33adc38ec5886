package ui

// Width is the terminal's, or 0 if the output is not for one.
func (p *Printer) Width() int { return p.width }
