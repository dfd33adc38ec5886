package inventory

// partition divides names into groups. It leads from each name to another of its group, and from one name to none.
type partition map[string]string

// root returns the name that stands for a name's group.
func (p partition) root(name string) string {
	next, isJoined := p[name]
	if !isJoined {
		return name
	}
	p[name] = p.root(next)
	return p[name]
}

func (p partition) join(names []string) {
	for _, name := range names {
		if root := p.root(name); root != p.root(names[0]) {
			p[root] = p.root(names[0])
		}
	}
}
