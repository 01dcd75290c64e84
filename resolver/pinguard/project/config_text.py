from pinguard.project.config.writing import is_secret as is_secret
