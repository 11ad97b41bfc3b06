package answer

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion/script"
)

// Bad blames a part of a request, by the name of its flag.
func Bad(field script.Field, format string, args ...any) error {
	return &script.FieldError{Field: field, Err: fmt.Errorf(format, args...)}
}

// CheckFraction blames a field whose value is not from 0 to under 1.
func CheckFraction(field script.Field, value float64) error {
	if 0 <= value && value < 1 {
		return nil
	}
	return Bad(field, "it is a fraction from 0 to under 1, such as 0.01")
}
