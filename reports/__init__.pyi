from .saving import save as save
from .saving import report_html as report_html
