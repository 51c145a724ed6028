"""The table of what can be compiled: each elementwise operation as Python on floats.

The keys are NumPy's names. Truth is 0.0 or 1.0. Whoever runs the code supplies `exp`, `tanh` and
`erfc`, beside `math` and `np`.
"""

# Sums of thirds miss a whole number by rounding alone.
SLACK = 1e-9

_COMPARISONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_COMPARISONS |= {"equal": "==", "not_equal": "!="}

OPERATIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "power": "math.pow({}, {})",
    "remainder": "{} % {}",
    "floor_divide": "{} // {}",
    "negative": "-{}",
    "positive": "{}",
    "absolute": "abs({})",
    "square": "{0} * {0}",
    "maximum": "{1} if {1} > {0} else {0}",
    "minimum": "{1} if {1} < {0} else {0}",
    "expit": "1.0 / (1.0 + exp(-{}))",
    "where": "{1} if {0} != 0.0 else {2}",
    "bitwise_and": "{} * {}",
    "bitwise_or": "max({}, {})",
    "invert": "1.0 - {}",
    **{name: f"{name}({{}})" for name in ("exp", "tanh", "erfc")},
    **{
        name: f"math.{name}({{}})"
        for name in ("log", "log1p", "log2", "log10", "expm1", "sqrt", "erf", "sin", "cos")
    },
    **{name: f"np.{name}({{}})" for name in ("floor", "ceil", "sign", "arctan")},
    **{name: f"1.0 if {{}} {sign} {{}} else 0.0" for name, sign in _COMPARISONS.items()},
}
