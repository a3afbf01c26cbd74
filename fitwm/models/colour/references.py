"""Papers that several colour models cite."""

ZHANG_LUCK = (
    "Zhang, W., & Luck, S. J. (2008). Discrete fixed-resolution representations in visual "
    "working memory. Nature, 453, 233-235."
)
FACTORIAL = (
    "van den Berg, R., Awh, E., & Ma, W. J. (2014). Factorial comparison of working memory "
    "models. Psychological Review, 121, 124-149."
)
MIXTUR = (
    "Grange, J. A., & Moore, S. B. (2022). mixtur: An R package for designing, analysing, and "
    "modelling continuous report visual short-term memory studies. Behavior Research Methods, "
    "54, 2071-2100."
)
