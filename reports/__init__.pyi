from .network import plot_network as plot_network
from .saving import report_html as report_html
from .saving import save as save
from .studies import Reproduction as Reproduction
from .studies import reproduce as reproduce
