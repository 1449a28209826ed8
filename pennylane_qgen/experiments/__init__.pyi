from .corruption import fig3b as fig3b
from .gaps import fig3a as fig3a
from .heads import pvm as pvm
from .images import train_images as train_images
from .phase_diagram import fig2 as fig2
from .phase_diagram import plot_phase_diagram as plot_phase_diagram
from .predictions import predict_images as predict_images
from .zoo_recipes import retrain as retrain
