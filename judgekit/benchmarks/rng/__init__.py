"""RNG-Bench (arXiv 2606.19338): two games of acting on what is no longer in view."""
