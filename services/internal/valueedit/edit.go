package valueedit

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// Move returns the edit that moves a value as it is.
func Move(source, target Path) *pawlv1.ValueEdit {
	return &pawlv1.ValueEdit{
		Action: pawlv1.ValueAction_VALUE_ACTION_MOVE,
		Source: source.Message(),
		Target: target.Message(),
	}
}

// Delete returns the edit that deletes a value.
func Delete(source Path) *pawlv1.ValueEdit {
	return &pawlv1.ValueEdit{Action: pawlv1.ValueAction_VALUE_ACTION_DELETE, Source: source.Message()}
}

// Set returns the edit that writes a value, which is given as JSON.
func Set(target Path, value []byte) *pawlv1.ValueEdit {
	return &pawlv1.ValueEdit{Action: pawlv1.ValueAction_VALUE_ACTION_SET, Target: target.Message(), Json: value}
}
