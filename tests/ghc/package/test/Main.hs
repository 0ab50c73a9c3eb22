import Control.Monad (unless)
import Square
import System.Exit (exitFailure)
import Tally

main :: IO ()
main = unless (map square [1 .. 3] == [1, 4, 9] && divisor dozen 18 == 6) exitFailure
